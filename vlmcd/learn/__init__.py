"""The lessons: their text is in render/templates/lessons/, and every number in it comes from a stored run."""
