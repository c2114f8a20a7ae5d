"""Floor plans from unposed panoramas, after MvFFN (Li et al.)."""
