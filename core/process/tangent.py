def tangent_of(*a):
    raise NotImplementedError
