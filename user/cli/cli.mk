$(call embedders,user/cli/completion.o): user/cli/completion.sh
