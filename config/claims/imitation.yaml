# @package sweep.claims
# DA-RB (Prakash et al. 2020). The figures are success rates in the training town's dense traffic.
beats_cloning:
  claim: DA-RB beats cloning.
  published: [62, 45]
  arm: DA-RB
  minus: {arm: Cloning}
  above: 0
beats_dart:
  claim: DA-RB beats DART.
  published: [62, 50]
  arm: DA-RB
  minus: {arm: DART}
  above: 0
dagger_stalls:
  claim: "DA-RB: DAgger stalls, and gains less than 5 points from round 1 to round 3."
  published: [36, 46]
  arm: DAgger
  metric: dagger_round_3_success_rate
  minus: {metric: dagger_round_1_success_rate}
  below: 5
darb_gains:
  claim: DA-RB gains more than 5 points from round 1 to round 3.
  published: [58, 47]
  arm: DA-RB
  metric: darb_round_3_success_rate
  minus: {metric: darb_round_1_success_rate}
  above: 5
ensemble_leads:
  claim: "DA-RB: the ensemble of all rounds beats the last round's policy."
  published: [66, 62]
  arm: DA-RB
  metric: darb_ensemble_success_rate
  minus: {metric: darb_success_rate}
  above: 0
