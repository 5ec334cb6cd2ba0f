# The papers' claims, each with a verdict, at sizes for two cores.
- PPO_claims
- DARB_claims
- EVO_claims
- ES_claims
- PAC_claims
- PAC_minitaur_claims
- PAC_biped_claims
