"""Proofs that outlive their process, or that run on a cluster."""
