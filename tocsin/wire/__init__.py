"""The one leaf that every layer and the client share: JSON types, times and durations."""
