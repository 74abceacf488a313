"""The actors: one generic runtime, and the kinds of actor that run on it."""
