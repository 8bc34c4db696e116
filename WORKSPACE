workspace(name = "shmtrace")

load("//third_party:offline.bzl", "offline_repositories")

offline_repositories()
