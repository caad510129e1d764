title: Zero-shot and generalised zero-shot accuracy, after Composer's Table II
metrics: [zsl, seen, novel, h]
settings:
  pretrained:
    datasets: [deepfashion, awa2, cub, sun]
    methods:
      [mlse, cvc, triplet-loss, f-vaegan-d2, cada-vae, f-translator, gpfr, self-calibration,
       composer]
  finetuned:
    datasets: [deepfashion, awa2, cub, sun]
    methods: [sma, lfgaa-sa, lfgaa, apn, f-vaegan-d2, aren, self-calibration, composer]
