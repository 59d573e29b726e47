"""Hours of service of 70 diesel generator fans, of which 12 failed.

From Meeker and Escobar (1998), Statistical Methods for Reliability Data.
"""

import fastem

FAILED = [450, 1150, 1150, 1600, 2070, 2070, 2080, 3100, 3450, 4600, 6100, 8750]
STILL_RUNNING = {  # hours: fans
    460: 1, 1560: 1, 1660: 1, 1850: 5, 2030: 3, 2200: 1, 3000: 4, 3200: 1, 3750: 2, 4150: 4,
    4300: 4, 4850: 4, 5000: 3, 6100: 3, 6300: 1, 6450: 2, 6700: 1, 7450: 1, 7800: 2, 8100: 2,
    8200: 1, 8500: 3, 8750: 2, 9400: 1, 9900: 1, 10100: 3, 11500: 1,
}  # fmt: skip

FANS = fastem.Sample(
    [*FAILED, *STILL_RUNNING],
    right_censored=[False] * len(FAILED) + [True] * len(STILL_RUNNING),
    weights=[1] * len(FAILED) + [*STILL_RUNNING.values()],
)
