title: Generated and composed features, after Composer's Table III
metrics: [zsl, seen, novel, h]
settings:
  pretrained:
    datasets: [awa2, cub]
    methods: [f-translator, f-vaegan-d2, cada-vae, attribute-gans, random, composer]
  finetuned:
    datasets: [deepfashion]
    methods: [no-comp, random, prior-only, fixed-s, composer]
