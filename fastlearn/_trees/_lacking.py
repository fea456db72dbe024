"""The settings of scikit-learn's trees that ours lack."""

from fastlearn._base import Lacking

_OF_ALL = {"ccp_alpha": Lacking("Limit the trees with max_depth or min_samples_leaf.", (0, 0.0))}
_OF_GREEDY = _OF_ALL | {
    "max_leaf_nodes": Lacking("Use max_depth: a depth of d allows 2**d leaves.", (None,)),
    "monotonic_cst": Lacking("The linear models are monotonic in each feature.", (None,)),
}

OF_TREE = _OF_GREEDY | {"splitter": Lacking("For a randomised tree, set max_features.", ("best",))}
OF_FOREST = _OF_GREEDY | {"warm_start": Lacking("Fit another forest, and merge it into this one.", (False,))}
OF_BOOSTING = _OF_ALL | {
    "loss": Lacking("It has the log loss. AdaBoostClassifier has the exponential loss.", ("log_loss", "deviance")),
    "criterion": Lacking(
        "Splits are chosen by their gain in the loss.", ("friedman_mse", "squared_error", "deprecated")
    ),
    "init": Lacking("It starts from the class priors. StackingClassifier combines it with another model.", (None,)),
    "warm_start": Lacking("Fit the most rounds, and look at fewer with staged_predict.", (False,)),
    "min_weight_fraction_leaf": Lacking("Use min_samples_leaf.", (0, 0.0)),
    "min_impurity_decrease": Lacking("Use l2_regularization or min_samples_leaf.", (0, 0.0)),
    "max_iter": Lacking("The number of rounds is n_estimators."),
    "early_stopping": Lacking("Set n_iter_no_change.", (False,)),
}
