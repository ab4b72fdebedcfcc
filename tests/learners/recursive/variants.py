VARIANTS = {
    "ielm": [{"hidden": 100}],
    "svd": [
        {"user": "x4", "item": "x5", "rank": 2, "refresh_every": 20, "window": 64, "max_users": 16, "max_items": 16}
    ],
}
_NEED_OTHER_FEATURES = (
    "test_learns_an_easy_problem",
    "test_learns_an_easy_problem_without_scaling",
    "test_learns_from_corrections",
    "test_learns_features_that_come_late",
    "test_learns_around_missing_values",
    "test_constant_columns_do_no_harm",
    "test_learns_columns_that_were_constant_at_first",
    "test_a_wild_label_does_not_blind_it",
    "test_learns_from_strings_alone",
    "test_strings_that_never_repeat_do_no_harm",
    "test_learns_when_every_weight_is_huge",
    "test_ever_new_columns_stay_within_the_budget",
    "test_a_first_row_wider_than_the_budget_leaves_room_to_learn",
)
NOT_APPLICABLE = {("svd", test): "it reads only a user's and an item's id" for test in _NEED_OTHER_FEATURES}
