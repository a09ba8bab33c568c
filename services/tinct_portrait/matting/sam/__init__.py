"""SAM 2.1 tiny (Ravi et al. 2024) on ONNX Runtime, with graphs built from the published weights."""
