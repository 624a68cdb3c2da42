"""What comes in and goes out with no caller waiting: triggers, notices and Telegram."""
