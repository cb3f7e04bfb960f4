"""What allocators do with size 0: the known contracts, and the probe that measures them.

The probe is in `lowering.runtimes.probe`, which `lint` and the probe's own child need not load.
"""

from lowering.runtimes.contracts import CONTRACTS, Contract, Request, ZeroSize

__all__ = ["CONTRACTS", "Contract", "Request", "ZeroSize"]
