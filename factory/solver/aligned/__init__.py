"""The flux-aligned method, which finds where the flux surfaces lie. See docs/numerics.md.

The unknowns are the axis, and the distance ϱ from it to each surface along each ray of a fan.
With the surfaces' label τ, the angle θ and λ = ϱ_θ / ϱ, the equation reads

    (u′ g)_τ + u′ h_θ = -(r P + F / r) ϱ ϱ_τ,
    g = ϱ (α - 2 β λ + γ λ²) / (r ϱ_τ),    h = (β - γ λ) / r,

where α, β and γ are the polar components of diag(κ, 1 / κ). Its mean over θ is Ampère's law, an
ordinary differential equation for u(τ), and the rest of it shapes the surfaces.
"""
