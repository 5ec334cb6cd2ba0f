# Some of the claims, on runs too short to learn. It takes a minute.
- ES_claims_smoke
