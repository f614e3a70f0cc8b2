"""Track coordinates, chainage, the plan index, regions and robust statistics. Arrays in, arrays out."""
