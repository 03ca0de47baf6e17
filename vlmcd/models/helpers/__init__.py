"""Small models that some methods call beside the main one: an object detector and an image-text matcher."""
