"""A user's own method: how it is named, carried to a sandbox, told from an edited one, and called."""
