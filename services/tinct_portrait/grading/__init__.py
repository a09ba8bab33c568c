"""Computing the change of light, contrast and colour that gives the subject a collection's style."""
