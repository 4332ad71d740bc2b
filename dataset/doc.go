// Package dataset finds images, and their true labels, in files, folders, zip archives and CIFAR's binary files.
// It gives the meaning of every command's PATH arguments.
//
// # Images
//
// In a folder, a file with neither an image's extension nor its signature is skipped. So are archives, macOS's "._"
// attribute files, and folders whose names start with a dot, unless they are named as a path. An image that can't be
// read is an error, and so is a path with no image. A list of paths may have blank lines, quotes and any line ends, in
// UTF-8 or in UTF-16 with a byte-order mark.
//
// # Labels
//
// Labels come from the nearest labels.csv (or Tiny-ImageNet's val_annotations.txt), or else from class folders. A label
// is a class's index from 0, its name or a synonym, or, for a model with ImageNet's classes, its WordNet id. Letter case
// and underscores don't matter. A name that fits two classes is an error, and an empty label means unknown.
//
// The table may be separated by commas, semicolons, tabs or bars, and may have title rows, other columns and Windows
// paths, up to 256 MiB. An index may be written 7, 7.0 or 7E+00. An image without a row is an error, and a row without
// an image is ignored.
//
// Class folders are the first level below the path, not counting a lone wrapping folder, a data set's parts or a folder
// named "images". They give labels if all of them name classes of the model, or are all of its indices. If only some
// do, the images in the others are errors. A path within one class folder has a label if the folder's name is a WordNet
// id, or if every folder beside it is a class too.
//
// # Data sets
//
// These work as folders or as zip archives, and [Options] can pick their parts:
//
//   - ImageNet and the like: train/CLASS, val/CLASS and test/CLASS.
//   - Tiny-ImageNet: wnids.txt, train/WNID/images, val/images and val/val_annotations.txt.
//   - CIFAR-10: data_batch_N.bin, test_batch.bin and batches.meta.txt.
//   - CIFAR-100, with its fine labels: train.bin, test.bin and fine_label_names.txt.
package dataset
