title: JLSE
source: Lu et al., Zero-Shot Learning by Generating Pseudo Feature Representations  # Tables 2 and 4
published_with: {backbone: vgg19.tv_in1k}
published:
  standard:
    apy: {zsl: 50.35, map: 38.3}
    awa2: {zsl: 80.46, map: 67.66}
    cub: {zsl: 42.11, map: 29.15}
    sun: {zsl: 83.83, map: 80.01}
