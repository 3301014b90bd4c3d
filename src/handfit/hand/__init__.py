"""The one hand model: skeleton, shape, surface, priors, and fitting it to points."""
