title: Statistics of the datasets, after Composer's Table I
statistics: true
metrics: [attributes, train_classes, val_classes, novel_classes, train_samples, test_samples]
settings:
  pretrained:
    datasets: [deepfashion, awa2, cub, sun]
