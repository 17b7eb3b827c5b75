"""The Grad-Shafranov solver. docs/numerics.md explains the method.

The kernels solve for u = ψ / (μ0 Ip Rc) in the bounding box's coordinates, with r = R / Rc:

    u_xx - (ε / r) u_x + u_yy / κ² = -r j / κ,    j = λ (r P(ψ̂) + F(ψ̂) / r),    ∫ j dx dy = 1
"""
