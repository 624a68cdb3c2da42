"""Ways to work: short async functions over a `Run`. They are durable because they are made of steps."""
