"""Files and the broker: this layer sees numbered frames of bytes and knows no actor."""
