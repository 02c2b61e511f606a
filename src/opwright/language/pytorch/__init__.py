"""`from_torch`: a PyTorch function runs on tensors without data, and each ATen operator becomes a formula of ours."""
