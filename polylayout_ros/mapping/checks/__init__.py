"""Do the images agree with the poses, and if not, why?"""
