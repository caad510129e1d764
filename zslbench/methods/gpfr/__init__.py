"""GPFR (Lu et al.): zero-shot learning by generating pseudo feature representations."""
