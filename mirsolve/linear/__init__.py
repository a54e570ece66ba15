"""Linear MIR: the least loss, with a proof."""
