"""Learning a predictor from bags: the models, soft EM, and the choices that held-out bags make."""
