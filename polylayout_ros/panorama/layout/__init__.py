"""From placed panoramas' columns to walls and rooms."""
