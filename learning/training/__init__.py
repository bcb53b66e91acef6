"""RFT and DAPO on TRL. Only `trainers`, `supervised`, `dapo` and `encoding` import torch."""
