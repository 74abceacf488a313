"""The notification API: publishing, subscribing and delivery."""
