"""A benchmark suite for zero- and few-shot image recognition. Start at `zslbench.api`."""

import os

# torch reads this when it is imported. Operations that MPS lacks then run on the CPU.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
