"""Agents over HTTP. All but `tokens` needs the extra `server`."""
