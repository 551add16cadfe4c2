"""Terminal I/O: input decoding, differential rendering and flow control."""
