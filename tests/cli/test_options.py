def test_a_flag_pasted_with_a_long_dash_is_not_taken_for_a_user(offline):
    status, _, said = offline("condor_q \u2013af:j Owner")
    assert status == 1
    assert "long dash" in said


def test_a_file_that_cannot_be_read_is_named_in_plain_words(offline):
    assert offline("condor_history -file absent").err == "ERROR: absent: No such file or directory\n"
    assert "Couldn't open .: Is a directory" in offline("condor_wait .").err
