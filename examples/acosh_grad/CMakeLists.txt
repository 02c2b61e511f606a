# AcoshGrad, as a folder of ops-math or ops-nn. The repository's own macro finds its sources and tests.
add_all_modules_sources(
    OPTYPE acosh_grad
    ACLNNTYPE aclnn
)
