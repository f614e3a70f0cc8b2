"""Point classes learned from examples: features at several scales and from several clouds, fed to a random forest.

`clouds` reads the scans, `features` measures what a `recipe` names, `growing` trains the forest, and `forest` votes.
"""
