"""Point classes learned from examples: features at several scales and from several clouds, fed to a random forest.

`clouds` reads, `features` measures by a `recipe`, and `forest` votes. `training` and `classifying` tell the story.
"""
