"""The Mapper: posed frames in, a layout and a floor plan out."""
