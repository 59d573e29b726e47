import numpy as np

log_p: np.ufunc
log_q: np.ufunc
log_p_derivatives: np.ufunc
log_q_derivatives: np.ufunc
left_moments: np.ufunc
right_moments: np.ufunc
