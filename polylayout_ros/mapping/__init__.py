"""The Mapper and its map: tracking, updates, saving and resuming."""
