"""What the user has put right. Corrections are laid over each new layout, so they outlast updates and can be undone."""
