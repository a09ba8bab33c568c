"""Correspondence between the input and the exemplars: landmark warps, SIFT flow and the patch MRF."""
