"""Physical hands that follow tracked ones, in MuJoCo. The world has y up, and a table at y = 0."""
