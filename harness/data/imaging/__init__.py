"""The parts of `harness.data.decoding`: formats, their readers, depth, colour and masks."""
