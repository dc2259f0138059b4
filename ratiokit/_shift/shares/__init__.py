"""The classes' shares in a target where only they have changed."""

from .mixture import likeliest_shares, posterior
from .shares import MIN_CLASS_ROWS, ClassShares, class_shares, shares_in
