title: Supervised accuracy on C-MNIST, after GPFR's Figure 5
metrics: [accuracy]
backbone: gpfr-cnn
settings:
  pretrained:
    datasets: [cmnist]
    methods: [gpfr, attribute-classifiers, end-to-end]
curves:
  - name: training-size
    title: All classes seen
    along: train_samples
    seen_classes: [1000]
    train_samples: [1000, 2000, 5000, 10000, 20000, 60000]
    varied: {pseudo_size: [10, 50, 100, 200]}
