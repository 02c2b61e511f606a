// It is never built. It stands for an aclnn layer that launches the kernel with ADD_TO_LAUNCHER_LIST_AICORE.
