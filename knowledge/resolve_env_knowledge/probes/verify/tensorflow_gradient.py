"""A convolution's gradient is right. With the argument "gpu", it must have been computed on one."""

import os
import sys

on_gpu = sys.argv[1:] == ["gpu"]
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import tensorflow as tf  # noqa: E402

if on_gpu:
    assert tf.config.list_physical_devices("GPU"), "TensorFlow fell back to the CPU"
    tf.config.set_soft_device_placement(False)
else:
    tf.config.set_visible_devices([], "GPU")
with tf.device("/GPU:0" if on_gpu else "/CPU:0"):
    kernel = tf.Variable(tf.ones((2, 2, 1, 1)))
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(tf.nn.conv2d(tf.ones((1, 4, 4, 1)), kernel, 1, "VALID"))
    gradient = tape.gradient(total, kernel)
assert gradient.numpy().sum() == 36, "the gradient is wrong"
