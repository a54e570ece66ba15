"""The checker of certificates. formulations/certificates.md specifies them, and derives every rule.

It uses the standard library and NumPy, and nothing else in mirsolve. Read it in this order: statement, archive,
exact, part, boxes, primaries, check. Each test of a bound is written so that NaN fails it.
"""
