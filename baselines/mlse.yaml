title: MLSE
source: Huynh and Elhamifar, Compositional Fine-Grained Low-Shot Learning  # Table II
published:
  pretrained:
    awa2: {zsl: 67.8, seen: 83.2, novel: 23.8, h: 37.0}
    cub: {zsl: 64.2, seen: 71.6, novel: 22.3, h: 34.0}
    sun: {zsl: 62.8, seen: 36.4, novel: 20.7, h: 26.4}
