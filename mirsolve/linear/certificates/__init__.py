"""Searches that write down their proofs, for engine/checker. formulations/certificates.md specifies the format.

Nothing here is trusted, and nothing here imports the checker. A leaf is closed only with room to spare for the
checker's own rounding errors.
"""
